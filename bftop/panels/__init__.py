"""Plain data in, styled lines out. Knows no kind of input and no terminal."""
