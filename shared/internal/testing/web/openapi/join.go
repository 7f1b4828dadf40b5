package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"
)

// joinSources returns the YAML files as one JSON document.
func joinSources() ([]byte, error) {
	names, err := filepath.Glob(sourcesGlob)
	if err != nil {
		return nil, err
	}
	whole := object{}
	for _, name := range names {
		var part object
		text, err := os.ReadFile(name)
		if err == nil {
			err = yaml.Unmarshal(text, &part)
		}
		if err == nil {
			err = join(whole, part, "")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	document, err := json.Marshal(whole, json.Deterministic(true))
	return append(document, '\n'), err
}

// object is a part of the document, whose shape only the OpenAPI validator knows.
type object = map[string]any

// join adds part to whole. Only the sections, and those of components, may be in several parts.
func join(whole, part object, at string) error {
	for name, value := range part {
		existing, repeated := whole[name]
		if !repeated {
			whole[name] = value
			continue
		}
		into, intoObject := existing.(object)
		from, fromObject := value.(object)
		if !intoObject || !fromObject || at != "" && at != "/components" {
			return fmt.Errorf("%s/%s is defined twice", at, name)
		}
		if err := join(into, from, at+"/"+name); err != nil {
			return err
		}
	}
	return nil
}
