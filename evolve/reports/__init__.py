"""A study's results as statistics, figures, CSV files and one page."""
