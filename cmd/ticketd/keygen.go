package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ticketd/ticketd/internal/clusterkey"
)

func keygenCommand() *cli.Command {
	return &cli.Command{
		Name: "keygen", ArgsUsage: "[FILE]", Action: keygen,
		Usage:       "make a secret for --cluster-key-file or --admin-token-file",
		Description: "Prints the secret, or saves it in a new FILE that only you can read.",
		Flags:       []cli.Flag{jsonFlag()},
	}
}

func keygen(c *cli.Context) error {
	key, path := clusterkey.Generate(), c.Args().First()
	if path == "" || path == "-" {
		return printResult(c, map[string]string{"key": key}, func() { say(c, "%s", key) })
	}
	if err := saveSecret(path, key); err != nil {
		return err
	}
	return printResult(c, map[string]string{"file": path}, func() { say(c, "Saved a new secret in %s.", path) })
}

func saveSecret(path, secret string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may hold a secret in use; name another file", path)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, secret)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
