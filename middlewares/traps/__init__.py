"""Ends endless URL spaces, such as calendars and session ids, without cutting a finite list short."""
