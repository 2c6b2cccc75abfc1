"""Records to Markdown, HTML and JUnit."""
