package main

import (
	"bufio"
	"log"
	"os"
	"runtime/pprof"
)

// The benchmark lays this file over cmd/ticketd when it is asked for profiles.
// A file name on standard input starts a CPU profile, and the next line ends it.
func init() {
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if lines.Text() == "" {
				continue // the profile began before this process did
			}
			file, err := os.Create(lines.Text())
			if err == nil {
				err = pprof.StartCPUProfile(file)
			}
			if err != nil {
				log.Fatal(err)
			}
			lines.Scan()
			pprof.StopCPUProfile()
			file.Close()
		}
	}()
}
