//go:build !linux

package testconsul

import "syscall"

func endWithParent() *syscall.SysProcAttr { return nil }
