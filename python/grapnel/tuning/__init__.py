"""`python -m grapnel tune`: measures in the user's TensorFlow, and writes a device file."""
