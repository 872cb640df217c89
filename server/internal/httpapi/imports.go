package httpapi

import (
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"time"

	"github.com/ticketd/ticketd/internal/codefile"
	"github.com/ticketd/ticketd/internal/problem"
	"github.com/ticketd/ticketd/server/internal/httpserver"
	"github.com/ticketd/ticketd/server/internal/service"
)

// An import outlasts the server's usual time limits, and has these instead.
const (
	importLimit = time.Hour
	uploadStall = 30 * time.Second
)

func importCodes(c *call, admin service.Admin) error {
	options, err := paramsOf[service.ImportOptions](c)
	if err != nil {
		return err
	}
	if c.conn.Body().Len() > codefile.MaxBytes {
		return problem.New(problem.TooLarge, "%v", codefile.ErrTooLarge)
	}
	ctx, cancel := context.WithTimeout(c.context(), importLimit)
	defer cancel()
	file := &upload{ctx: ctx, conn: c.conn, body: c.conn.Body()}
	kind, params, _ := mime.ParseMediaType(c.header("Content-Type"))
	if boundary, ok := params["boundary"]; ok && (kind == "multipart/form-data" || kind == "multipart/mixed") {
		file.body = &formFile{form: multipart.NewReader(file.body, boundary)}
	}

	report, err := admin.Import(ctx, file, options)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, report)
}

// An upload is a body that may take long, provided that it keeps coming.
type upload struct {
	ctx  context.Context
	conn *httpserver.Conn
	body io.Reader
}

func (u *upload) Read(p []byte) (n int, err error) {
	_ = u.conn.SetReadDeadline(time.Now().Add(uploadStall))
	err = u.ctx.Err()
	if err == nil {
		n, err = u.body.Read(p)
	}
	if errors.Is(err, io.EOF) {
		u.conn.Watch(0)
	} else if err != nil {
		err = problem.New(problem.Invalid, "the file did not arrive whole, and nothing was claimed: %v", err)
	}
	return n, err
}

// A formFile is the one part of a multipart form, as curl -F and browsers send a file.
type formFile struct {
	form *multipart.Reader
	part *multipart.Part
}

var errFormParts = errors.New("a form must have the file as its only part; give column and the other options in the URL")

func (f *formFile) Read(p []byte) (n int, err error) {
	if f.part == nil {
		f.part, err = f.form.NextPart()
		if err != nil {
			return 0, errFormParts
		}
	}
	n, err = f.part.Read(p)
	if errors.Is(err, io.EOF) {
		// A second file must not be dropped in silence.
		if _, next := f.form.NextPart(); next != io.EOF { // a wrapped EOF means a form that is cut short
			err = errFormParts
		}
	}
	return n, err
}
