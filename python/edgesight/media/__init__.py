"""Images, video and cameras, and what is done with the faces in them."""
