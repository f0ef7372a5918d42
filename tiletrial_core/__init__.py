"""What every stage shares: the two tables, errors, statistics, reports and the executor."""
