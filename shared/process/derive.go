package process

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// derivedSchema is what a struct's fields and tags say.
type derivedSchema struct {
	columns   []Column
	keys      []string
	eventTime string
}

var typeOfKind = map[reflect.Kind]Type{
	reflect.Bool:    TypeBoolean,
	reflect.Int8:    TypeInt8,
	reflect.Int16:   TypeInt16,
	reflect.Int32:   TypeInt32,
	reflect.Int64:   TypeInt64,
	reflect.Int:     TypeInt64,
	reflect.Float32: TypeFloat32,
	reflect.Float64: TypeFloat64,
	reflect.String:  TypeUTF8,
}

func deriveSchema(row reflect.Type) (*derivedSchema, error) {
	if row.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%v is not a struct", row)
	}
	var s derivedSchema
	for field := range row.Fields() {
		if field.Tag.Get("json") == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}
		if err := s.add(field); err != nil {
			return nil, fmt.Errorf("field %s of %v: %w", field.Name, row, err)
		}
	}
	if s.eventTime = cmp.Or(s.eventTime, s.onlyTimestamp()); s.eventTime == "" {
		return nil, fmt.Errorf(`%v needs an event time: one time.Time field, or one tagged process:"time"`, row)
	}
	return &s, nil
}

func (s *derivedSchema) add(field reflect.StructField) error {
	column, err := deriveColumn(field)
	if err != nil {
		return err
	}
	for option := range strings.FieldsSeq(field.Tag.Get("process")) {
		switch {
		case option == "key":
			s.keys = append(s.keys, column.Name)
		case option == "time" && s.eventTime != "":
			return fmt.Errorf("%q is the event time already", s.eventTime)
		case option == "time":
			s.eventTime = column.Name
		default:
			if column.DataType, err = deriveDecimal(option, column.DataType); err != nil {
				return err
			}
		}
	}
	s.columns = append(s.columns, column)
	return nil
}

func deriveColumn(field reflect.StructField) (Column, error) {
	if field.Anonymous {
		return Column{}, errors.New("an embedded field cannot be a column")
	}
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	column, goType := Column{Name: cmp.Or(name, field.Name)}, field.Type
	if goType.Kind() == reflect.Pointer {
		column.Nullable, goType = true, goType.Elem()
	}
	// Leaving out a nil pointer is harmless. Any other option would make rows that break the schema.
	if options != "" && (!column.Nullable || options != "omitzero") {
		return Column{}, fmt.Errorf("the json option %q does not suit a column", options)
	}
	switch {
	case goType == reflect.TypeFor[time.Time]():
		column.DataType.Type = TypeTimestamp
	case goType == reflect.TypeFor[[]byte]():
		column.DataType.Type = TypeBinary
	case goType != reflect.TypeFor[time.Duration]():
		column.DataType.Type = typeOfKind[goType.Kind()]
	}
	if column.DataType.Type == "" {
		return Column{}, fmt.Errorf("no column has the type %v", field.Type)
	}
	return column, nil
}

func deriveDecimal(option string, field DataType) (DataType, error) {
	t := DataType{Type: TypeDecimal}
	if _, err := fmt.Sscanf(option+"\n", "decimal(%d,%d)\n", &t.Precision, &t.Scale); err != nil {
		return t, fmt.Errorf("the process option %q is not key, time or decimal(P,S)", option)
	}
	if field.Type != TypeUTF8 {
		return t, errors.New("a decimal must be a string")
	}
	return t, nil
}

// onlyTimestamp names the one column that could be the event time, if there is exactly one.
func (s *derivedSchema) onlyTimestamp() string {
	var names []string
	for _, column := range s.columns {
		if column.DataType.Type == TypeTimestamp && !column.Nullable {
			names = append(names, column.Name)
		}
	}
	if len(names) != 1 {
		return ""
	}
	return names[0]
}
