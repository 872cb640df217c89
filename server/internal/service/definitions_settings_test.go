package service

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ticketd/ticketd/fsm"
)

// A parameter that has no setting would be left out of an export, and a file that changes it would pass for unchanged.
func TestEveryParameterOfADefinitionIsASetting(t *testing.T) {
	flake := fsm.SnowflakeDefinition{Bits: "time:41,worker:10,sequence:12", TickMS: 1, MaxTTLMS: 1000}
	for params, all := range map[reflect.Type]settings{
		reflect.TypeFor[SequenceDefinition]():  sequenceSettings(new(fsm.PutSequence)),
		reflect.TypeFor[CodeSpaceDefinition](): codeSpaceSettings(new(fsm.PutCodeSpace)),
		reflect.TypeFor[SnowflakeDefinition](): snowflakeSettings(&fsm.PutSnowflake{Definition: flake}),
		reflect.TypeFor[TokenDefinition]():     tokenSettings(fsm.Token{}),
	} {
		for _, field := range reflect.VisibleFields(params) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && name != "create_only" && !slices.ContainsFunc(all, func(s storedSetting) bool { return s.Name == name }) {
				t.Errorf("%s of %v has no setting", name, params)
			}
		}
	}
}
