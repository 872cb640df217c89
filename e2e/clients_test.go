package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/internal/testkit"
)

var installedClients = flag.String("clients", "", "test the Python and TypeScript clients that scripts/clients.sh has installed in this `directory`")

// A driver makes one language's client do what a scenario says. It takes and returns JSON.
type driver func(verb string, args []byte) (result []byte)

// TestClientScenarios runs client/testdata/scenarios, whose README gives the format.
func TestClientScenarios(t *testing.T) {
	t.Parallel()
	drivers := map[string]func(*testing.T) driver{"go": startGoDriver}
	if *installedClients != "" {
		drivers = map[string]func(*testing.T) driver{
			"python":     programDriver("venv/bin/python", "client/python/tests/driver.py"),
			"asyncio":    programDriver("venv/bin/python", "client/python/tests/driver.py", "asyncio"),
			"typescript": programDriver("node", "client/typescript/test/driver.mjs"),
		}
	}
	for language, start := range drivers {
		runScenarios(t, language, start)
	}
}

// runScenarios runs each scenario as a parallel subtest, with a driver of its own.
func runScenarios(t *testing.T, language string, start func(*testing.T) driver) {
	files, _ := filepath.Glob("../client/testdata/scenarios/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, file := range files {
		t.Run(language+"/"+strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			s := &scenario{t: t, world: &world{t: t}, drive: start(t), issued: map[string]bool{}}
			s.run(file)
		})
	}
}

type scenario struct {
	t      *testing.T
	world  *world
	drive  driver
	issued map[string]bool // a generator's name, and a value of it
}

func (s *scenario) run(file string) {
	lines := strings.Split(string(testkit.Must(os.ReadFile(file))(s.t)), "\n")
	for i, connectedAt, tries := 0, 0, 1; i < len(lines); i++ {
		line := lines[i]
		if line == "" || line[0] == '#' {
			continue
		}
		if strings.HasPrefix(line, "connect ") {
			connectedAt = i
		}
		switch err := s.step(line); {
		case err == nil:
		case strings.HasPrefix(line, "last-asked ") && tries < 10:
			// On a busy machine a node can be slow enough for the client to turn to another.
			i, tries = connectedAt-1, tries+1
		default:
			s.t.Fatalf("%s:%d: %s\n%v", file, i+1, line, err)
		}
	}
}

func (s *scenario) step(line string) error {
	action, want, _ := strings.Cut(line, " => ")
	verb, args, _ := strings.Cut(action, " ")
	result, ok := s.world.do(verb, args)
	if !ok {
		args = s.world.expand(args)
		if args == "" {
			args = "{}"
		}
		result = s.drive(verb, []byte(args))
	}
	var got map[string]any
	if err := json.Unmarshal(result, &got); err != nil {
		return fmt.Errorf("%w: %s", err, result)
	}
	if err := s.checkIssued(args, result, got); err != nil {
		return err
	}
	wanted := map[string]any{"error": nil}
	if want != "" {
		if err := json.Unmarshal([]byte(want), &wanted); err != nil {
			return err
		}
	}
	for field, value := range wanted {
		if !reflect.DeepEqual(got[field], value) {
			return fmt.Errorf("%s is %v, in %.1000s", field, got[field], result)
		}
	}
	return nil
}

// checkIssued holds every result to the promise: no value twice, and each caller's IDs from a
// counter rise. It adds to got how many values there were, and a counter's lowest and highest.
func (s *scenario) checkIssued(args string, result []byte, got map[string]any) error {
	var call struct{ Name string }
	var values struct {
		IDs, Codes []string
		Drawn      [][]string // by each caller of a counter
	}
	_ = json.Unmarshal([]byte(args), &call) // only the client's verbs have JSON
	if err := json.Unmarshal(result, &values); err != nil {
		return err
	}
	var drawn []int64
	for _, texts := range values.Drawn {
		for i, text := range texts {
			if drawn = append(drawn, testkit.Must(strconv.ParseInt(text, 10, 64))(s.t)); i > 0 && drawn[len(drawn)-1] < drawn[len(drawn)-2] {
				return fmt.Errorf("%s came after %s", text, texts[i-1])
			}
		}
	}
	if len(drawn) > 0 {
		got["lowest"], got["highest"] = fmt.Sprint(slices.Min(drawn)), fmt.Sprint(slices.Max(drawn))
	}
	all := slices.Concat(append(values.Drawn, values.IDs, values.Codes)...)
	got["count"] = float64(len(all))
	for _, value := range all {
		if s.issued[call.Name+" "+value] {
			return fmt.Errorf("%s was issued twice", value)
		}
		s.issued[call.Name+" "+value] = true
	}
	return nil
}

// programDriver runs a copy of a script beside the installed packages, so that it cannot import them from the checkout.
func programDriver(interpreter, script string, args ...string) func(*testing.T) driver {
	return func(t *testing.T) driver {
		source := testkit.Must(os.ReadFile(filepath.Join("..", script)))(t)
		return startDriver(t, installedProgram(t, interpreter, filepath.Ext(script), string(source), args...))
	}
}

// startDriver starts a command that ends with the test's context. It sends the command a line for each step, and reads one back.
func startDriver(t *testing.T, cmd *exec.Cmd) driver {
	in, out := testkit.Must(cmd.StdinPipe())(t), json.NewDecoder(testkit.Must(cmd.StdoutPipe())(t))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context has killed it
	return func(verb string, args []byte) []byte {
		var result json.RawMessage
		fmt.Fprintf(in, "%s %s\n", verb, args)
		if err := out.Decode(&result); err != nil {
			t.Fatalf("%s %s: the driver has ended: %v", verb, args, err)
		}
		return result
	}
}
