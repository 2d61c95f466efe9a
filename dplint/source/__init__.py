"""Files as text: finding them, decoding them, parsing them and placing things in them."""
