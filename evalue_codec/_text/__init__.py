"""The text form, `.evt`, which spec/text.md defines."""
