"""The report's charts as PDF and SVG files. Only this package needs Matplotlib."""
