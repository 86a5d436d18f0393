"""File formats: from bytes to lines, records and table rows."""
