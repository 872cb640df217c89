// Package structure has only tests. They check that the source is arranged as
// CONTRIBUTING.md says, and that what the docs name exists.
package structure
