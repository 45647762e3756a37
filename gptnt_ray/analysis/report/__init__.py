"""The report: its contents as plain values, and the HTML page and the figure files that are drawn from them."""
