// Package projectschema has the test that holds the JSON Schema of a project file to the file's reader.
package projectschema
