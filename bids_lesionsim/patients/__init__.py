"""Segmenting and filling real patients' scans."""
