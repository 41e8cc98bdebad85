package drift

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// document is an object as JSON, addressed by the paths of managedFields.
type document map[string]any

func (d document) lookup(path fieldpath.Path) (any, bool) {
	var node any = map[string]any(d)
	for _, step := range path {
		var found bool
		if node, found = child(node, step); !found {
			return nil, false
		}
	}
	return node, true
}

func (d document) has(path fieldpath.Path) bool {
	_, found := d.lookup(path)
	return found
}

// put creates the maps and list items on the way.
func (d document) put(path fieldpath.Path, leaf any) { put(map[string]any(d), path, leaf) }

// remove also drops the maps and lists that it leaves empty.
func (d document) remove(path fieldpath.Path) { without(map[string]any(d), path) }

func child(node any, step fieldpath.PathElement) (any, bool) {
	switch node := node.(type) {
	case map[string]any:
		if step.FieldName != nil {
			member, found := node[*step.FieldName]
			return member, found
		}
	case []any:
		if i := indexOf(node, step); i >= 0 {
			return node[i], true
		}
	}
	return nil, false
}

func indexOf(list []any, step fieldpath.PathElement) int {
	return slices.IndexFunc(list, func(item any) bool {
		if step.Value != nil {
			return value.Equals(*step.Value, value.NewValueInterface(item))
		}
		members, ok := item.(map[string]any)
		return ok && step.Key != nil && !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
			member, set := members[key.Name]
			if !set && key.Name == "protocol" {
				member = "TCP" // the schema's default, which paths spell out
			}
			return !value.Equals(key.Value, value.NewValueInterface(member))
		})
	})
}

func put(node any, path fieldpath.Path, leaf any) any {
	if len(path) == 0 {
		return leaf
	}
	step := path[0]
	if step.FieldName != nil {
		members, _ := node.(map[string]any)
		if members == nil {
			members = map[string]any{}
		}
		members[*step.FieldName] = put(members[*step.FieldName], path[1:], leaf)
		return members
	}
	list, _ := node.([]any)
	i := indexOf(list, step)
	if i < 0 {
		item := map[string]any{}
		if step.Key != nil {
			for _, key := range *step.Key {
				item[key.Name] = key.Value.Unstructured()
			}
		}
		i, list = len(list), append(list, item)
	}
	list[i] = put(list[i], path[1:], leaf)
	return list
}

// without returns node less path, or nil when that leaves nothing.
func without(node any, path fieldpath.Path) any {
	if len(path) == 0 {
		return nil
	}
	below, found := child(node, path[0])
	if !found {
		return node
	}
	rest := without(below, path[1:])
	switch node := node.(type) {
	case map[string]any:
		if node[*path[0].FieldName] = rest; rest == nil {
			delete(node, *path[0].FieldName)
		}
		if len(node) > 0 {
			return node
		}
	case []any:
		// An item that stays was changed in place.
		if i := indexOf(node, path[0]); rest == nil && i >= 0 {
			node = slices.Delete(node, i, i+1)
		}
		if len(node) > 0 {
			return node
		}
	}
	return nil
}

func (d document) clone() document {
	copied := maps.Clone(d)
	for key, value := range copied {
		copied[key] = cloneNode(value)
	}
	return copied
}

// cloneNode takes any scalar, where runtime.DeepCopyJSONValue panics on an unsigned one.
func cloneNode(node any) any {
	switch node := node.(type) {
	case map[string]any:
		return map[string]any(document(node).clone())
	case []any:
		copied := slices.Clone(node)
		for i, item := range copied {
			copied[i] = cloneNode(item)
		}
		return copied
	}
	return node
}
