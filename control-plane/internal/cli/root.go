// Package cli holds the verbs of the gatewright command.
package cli

import "github.com/spf13/cobra"

// New returns the root command, which prints its own errors.
func New(version string) *cobra.Command {
	root := &cobra.Command{
		Use:          "gatewright",
		Short:        "Run Gateway API Gateways as Deployments, ServiceAccounts and Services",
		Version:      version,
		SilenceUsage: true,
	}
	root.AddCommand(newController(version))
	return root
}
