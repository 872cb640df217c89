// Package members decides who belongs to a cluster: whether to found one, and whom to admit, promote, demote or remove.
//
// Its functions only decide. They have no goroutine, clock or connection, so tables can test them.
// Package cluster gathers the facts, and carries the decisions out.
package members
