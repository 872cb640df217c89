// Package postgres tests `ticketd postgres` with real processes: under faults, and beneath
// applications that know nothing of it. It has only tests, which jepsen/postgres.mk runs.
package postgres
