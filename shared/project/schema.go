package project

import _ "embed"

//go:embed project.schema.json
var schema string

// Schema returns the JSON Schema of a project file, with which editors complete and check one.
func Schema() string { return schema }
