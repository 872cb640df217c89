package httpapi

import (
	"context"
	"net/http"
	"reflect"

	"github.com/ticketd/ticketd/server/internal/service"
)

// An operation is what a route does. The functions below make one out of a method of the
// service: its receiver says who may call the route, and its types what the route takes and sends.
type operation struct {
	serve   func(*call) error
	fields  []field
	role    reflect.Type // nil if it needs no token
	params  reflect.Type
	reply   reflect.Type
	creates bool // it may answer 201
}

// none stands for the parameters of an operation that takes none, or for a reply that is no JSON.
type none struct{}

// A role is the proof that a caller has passed an access check of the service's.
type role interface {
	service.Reader | service.Issuer | service.Admin | service.Browser | service.Maker |
		service.Monitor | service.Overseer | service.Saver | service.Operator
}

// bind serves a method that takes parameters and returns a reply.
func bind[A role, P, R any](method func(A, context.Context, P) (R, error)) operation {
	op := create(func(proof A, ctx context.Context, params P) (R, bool, error) {
		result, err := method(proof, ctx, params)
		return result, false, err
	})
	op.creates = false
	return op
}

// show serves a method that takes no parameters.
func show[A role, R any](method func(A, context.Context) (R, error)) operation {
	return bind(func(proof A, ctx context.Context, _ none) (R, error) { return method(proof, ctx) })
}

// create serves a method that reports whether it has created something.
func create[A role, P, R any](method func(A, context.Context, P) (R, bool, error)) operation {
	op := byHand[P, R](func(c *call, proof A) error {
		params, err := paramsOf[P](c)
		if err != nil {
			return err
		}
		if c.route.action != "" && c.route.method != http.MethodGet && c.conn.Left() { // a late change could undo a later one
			return service.ErrAbandoned
		}
		result, created, err := method(proof, c.context(), params)
		switch _, empty := any(result).(none); {
		case err != nil:
			return err
		case created:
			return reply(c, http.StatusCreated, result)
		case empty:
			c.http.SetStatusCode(http.StatusNoContent)
			return nil
		}
		return reply(c, http.StatusOK, result)
	})
	op.creates = true
	return op
}

// perform serves a method that has no reply.
func perform[A role, P any](method func(A, context.Context, P) error) operation {
	return bind(func(proof A, ctx context.Context, params P) (none, error) { return none{}, method(proof, ctx, params) })
}

// byHand serves a handler that reads the parameters of P and writes a reply like R by itself.
// It checks access before it reads the body, so that a request without access costs little.
func byHand[P, R any, A role](handle func(*call, A) error) operation {
	serve := func(c *call) error {
		if err := c.authenticate(); err != nil {
			return err
		}
		proof, err := prove[A](c.caller, c.segment("{name}"))
		if err != nil {
			return err
		}
		if err := c.parse(); err != nil {
			return err
		}
		return handle(c, proof)
	}
	params := reflect.TypeFor[P]()
	return operation{serve: serve, fields: fieldsOf(params), role: reflect.TypeFor[A](), params: params, reply: reflect.TypeFor[R]()}
}

// open serves a handler that needs no token and takes no parameters.
func open(handle func(*call) error) operation {
	return operation{serve: func(c *call) error {
		if err := c.parse(); err != nil {
			return err
		}
		return handle(c)
	}}
}

// prove runs the access check that returns an A. name is the generator's, if the route has one.
func prove[A role](caller service.Caller, name string) (proof A, err error) {
	switch proof := any(&proof).(type) {
	case *service.Reader:
		*proof, err = caller.Reader(name)
	case *service.Issuer:
		*proof, err = caller.Issuer(name)
	case *service.Admin:
		*proof, err = caller.Admin(name)
	case *service.Browser:
		*proof, err = caller.Browser()
	case *service.Maker:
		*proof, err = caller.Maker()
	case *service.Monitor:
		*proof, err = caller.Monitor()
	case *service.Overseer:
		*proof, err = caller.Overseer()
	case *service.Saver:
		*proof, err = caller.Saver()
	case *service.Operator:
		*proof, err = caller.Operator()
	default:
		panic("a role has no access check")
	}
	return proof, err
}
