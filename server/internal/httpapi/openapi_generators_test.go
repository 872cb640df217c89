package httpapi_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// obstacles lists what in an operation would keep the obvious calls of a generated client
// from compiling. client/typescript/test/openapi has such calls.
func obstacles(operation *openapi3.Operation) (found []string) {
	if body := operation.RequestBody; body != nil {
		for _, content := range body.Value.Content {
			for _, field := range fieldsWithDefaults(content.Schema) {
				found = append(found, field+" has a default, which generators take for required: give it in the description")
			}
		}
	}
	for status, response := range operation.Responses.Map() {
		if content := response.Value.Content; len(content) > 1 && content["application/json"] != nil {
			found = append(found, status+" has another type beside JSON, which makes the reply's type a union: give it in the description")
		}
	}
	if operation.OperationID == "" {
		found = append(found, "it has no operationId")
	}
	return found
}

func fieldsWithDefaults(schema *openapi3.SchemaRef) (fields []string) {
	if schema == nil {
		return nil
	}
	for name, property := range schema.Value.Properties {
		if property.Value.Default != nil {
			fields = append(fields, name)
		}
		fields = append(fields, fieldsWithDefaults(property)...)
	}
	return append(fields, fieldsWithDefaults(schema.Value.Items)...)
}

func TestOpenAPISuitsGeneratorsOfClients(t *testing.T) {
	_, operations := loadSpec(t)
	for route, operation := range operations {
		for _, obstacle := range obstacles(operation) {
			t.Errorf("%s: %s", route, obstacle)
		}
	}

	spoiled := operations["POST /v1/sequences/{name}/blocks"]
	spoiled.OperationID = ""
	spoiled.RequestBody.Value.Content["application/json"].Schema.Value.Properties["size"].Value.Default = 1000
	spoiled.Responses.Status(200).Value.Content["text/plain"] = openapi3.NewMediaType()
	for _, word := range []string{"default", "union", "operationId"} {
		if !slices.ContainsFunc(obstacles(spoiled), func(s string) bool { return strings.Contains(s, word) }) {
			t.Errorf("the check for %q cannot fail", word)
		}
	}
}
