// Package model tests the whole product against a naive model of its rules.
//
// A seed gives a scenario: settings, and steps such as loads, undos and renames.
// Each step runs through the public API on a real PostgreSQL, and then the tables
// are compared with the model, which shares no code with the loader. A scenario
// that fails is shrunk, and printed as a transcript.
//
// Captured sources have scenarios of their own, in capture_test.go, since their times are those of real commits.
//
// To add a feature, add a setting to settingGroups, a step to stepKinds, a source
// to sourceKinds or a check to keyChecks. The package has only tests.
package model
