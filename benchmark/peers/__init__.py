"""The tools that users would otherwise install. This package runs in their environment, and imports none of ours."""
