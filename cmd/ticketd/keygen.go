package main

import (
	"crypto/sha256"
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
		Usage:       "make a secret for --cluster-key-file, --admin-token-file or a token in a file",
		Description: "Prints the secret, or saves it in a new FILE that only you can read.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "sha256", Usage: "print the secret's SHA-256 too, or with FILE only that, for a token in the file of apply"},
			jsonFlag(),
		},
	}
}

func keygen(c *cli.Context) error {
	key, path := clusterkey.Generate(), c.Args().First()
	result, lines := map[string]string{"key": key}, []string{key}
	if path != "" && path != "-" {
		if err := saveSecret(path, key); err != nil {
			return err
		}
		result, lines = map[string]string{"file": path}, nil
	}
	if c.Bool("sha256") {
		result["sha256"] = fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
		lines = append(lines, result["sha256"])
	}
	if lines == nil {
		lines = []string{"Saved a new secret in " + path + "."}
	}
	return printResult(c, result, func() { sayEach(c, lines) })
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
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		os.Remove(path)
	}
	return err
}
