"""The HTTP interface: routes, request and reply schemas, access and pages."""
