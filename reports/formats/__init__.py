"""A document as HTML, Markdown, LaTeX or text in a terminal."""
