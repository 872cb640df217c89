package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// The page runs as one recipe, after its first YAML block has been saved as ids.yaml.
func TestThePageOnDefinitions(t *testing.T) {
	t.Parallel()
	page := readDoc(t, "definitions.md")
	file := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(page)[1]
	dev, _ := startDev(t, t.TempDir())
	save := "```console\n$ printf '" + strings.ReplaceAll(file, "\n", `\n`) + "' > ids.yaml\n```"
	followRecipe(t, save+page, dev.url)
}
