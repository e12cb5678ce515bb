"""The process families that ship with makoflow. Each is registered by an entry point, like a user's own."""
