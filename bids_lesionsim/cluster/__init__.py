"""Running a study as Slurm jobs."""
