"""The tables of a text, in any syntax. Column labels and roster detection both build on them."""
