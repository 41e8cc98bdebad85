package gateways

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/gatewright/gatewright/internal/jsonfields"
)

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// isObject tells a struct that is written field by field from one, such as a quantity, that is not.
func isObject(t reflect.Type) bool {
	t = indirect(t)
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// setting is a field of Settings, or with a key, one entry of a map.
type setting struct {
	value reflect.Value
	key   string
}

// find follows a path such as service.annotations[example.com/a]. Below a nil
// pointer it gives a zero value that is no part of s.
func (s *Settings) find(path string) (setting, error) {
	names, key, keyed := strings.Cut(path, "[")
	value := reflect.ValueOf(s)
	for name := range strings.SplitSeq(names, ".") {
		if !isObject(value.Type()) {
			return setting{}, fmt.Errorf("end the path before %q; a map's key goes in brackets", name)
		}
		fields := jsonfields.Of(value.Type())
		member, known := fields[name]
		if !known {
			return setting{}, fmt.Errorf("there is no setting %q; use one of %s", name, strings.Join(fields.Names(), ", "))
		}
		if value.Kind() == reflect.Pointer && value.IsNil() {
			value = reflect.New(value.Type().Elem())
		}
		value = reflect.Indirect(value).FieldByIndex(member.Index)
	}
	key, closed := strings.CutSuffix(key, "]")
	if keyed && (!closed || key == "" || value.Kind() != reflect.Map) {
		return setting{}, errors.New("brackets hold one key of a map, as in service.annotations[example.com/a]")
	}
	return setting{value, key}, nil
}

func (s setting) clear() {
	if s.key == "" {
		s.value.SetZero()
		return
	}
	s.value.SetMapIndex(reflect.ValueOf(s.key).Convert(s.value.Type().Key()), reflect.Value{})
}

// within reports whether path is outer, or lies below it.
func within(path, outer string) bool {
	rest, found := strings.CutPrefix(path, outer)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// validatePaths covers the settings that name other settings.
func (s Settings) validatePaths(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	check := func(name string, paths []string, barred map[string]string) {
		for i, text := range paths {
			if _, err := s.find(text); err != nil {
				errs = append(errs, field.Invalid(path.Child(name).Index(i), text, err.Error()))
			} else if why, found := barred[text]; found {
				errs = append(errs, field.Invalid(path.Child(name).Index(i), text, why+"; remove this entry"))
			}
		}
	}
	check("unset", s.Unset, map[string]string{"imagePullSecrets": "a later layer cannot drop pull secrets"})
	check("allowedOverrides", s.AllowedOverrides, map[string]string{
		"allowedOverrides": "a Gateway's own config can never widen this list",
		"unset":            "a Gateway's own config may always unset what it may set",
	})
	return errs
}
