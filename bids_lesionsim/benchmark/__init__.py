"""`lesionsim benchmark`: one fixed study, so that the scores of different people compare."""
