"""Any formula, evaluated on a table's own frequencies."""
