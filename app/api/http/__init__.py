"""The HTTP plumbing under the routes: access, bodies and responses."""
