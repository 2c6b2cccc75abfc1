"""Records to Markdown, HTML, JUnit, SARIF and CSV."""
