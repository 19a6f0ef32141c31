"""The jobs that users call: detecting, tracking, recognising and anonymising."""
