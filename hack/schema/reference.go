package main

import (
	"fmt"
	"strings"
)

const referenceIntro = "<!-- " + notice + " -->\n\n" + `# Settings

These fields go under ~gateway~ in the Helm values, or under ~spec~ in a GatewayConfig.
They merge field by field: the Helm values, then the GatewayClass's ~parametersRef~, then
the Gateway's. Pull secrets and overlays add up across the layers. A change reaches existing
Gateways. [Gateways](gateways.md#settings) has the rules and examples.

In Helm values a pull secret may also be a bare name. In a GatewayConfig, write a fractional
quantity as ~500m~ or ~"0.5"~. For the values outside ~gateway~, see [the chart](chart.md).

| Field | Type | Meaning |
|---|---|---|
`

func renderReference(c *catalog) ([]byte, error) {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceIntro, "~", "`"))
	if err := c.writeRows(&page, "", c.lookup(settingsType)); err != nil {
		return nil, err
	}
	return []byte(page.String()), nil
}

// writeRows descends into our own types only: Kubernetes documents its own.
func (c *catalog) writeRows(page *strings.Builder, prefix string, parent node) error {
	for _, p := range c.properties(parent) {
		path, meaning := prefix+p.key, strings.ReplaceAll(oneLine(p.Description), "|", `\|`)
		if meaning == "" {
			return fmt.Errorf("%s has no description: put a comment on its Go field", path)
		}
		if p.required {
			meaning += " Required."
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", path, c.describe(p.node), meaning)

		inner := p.node
		if element, ok := c.element(inner); ok {
			inner, path = element, path+"[]"
		}
		if inner.typ.ours() {
			if err := c.writeRows(page, path+".", inner); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *catalog) describe(n node) string {
	element, isCollection := c.element(n)
	switch {
	case n.typ == quantityType:
		return "quantity"
	case n.typ == patchType:
		return "object"
	case n.XIntOrString:
		return "integer or string"
	case n.Type == "array":
		return "list of " + c.describe(element)
	case isCollection:
		return "map of " + c.describe(element)
	case n.Type == "object" && !n.typ.ours():
		return fmt.Sprintf("[%s](https://pkg.go.dev/%s#%[1]s)", n.typ.name, n.typ.pkg)
	case n.Minimum != nil && n.Maximum != nil:
		return fmt.Sprintf("%s, %v to %v", n.Type, *n.Minimum, *n.Maximum)
	case n.Minimum != nil:
		return fmt.Sprintf("%s, %v or more", n.Type, *n.Minimum)
	}
	return n.Type
}
