"""From tables to visits: gather the sheets, extract their rows, put them in order, and join the scans."""
