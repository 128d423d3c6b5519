/** The parts that pages are made of. docs/console.md shows a whole page. */

export { BASE, useCursor, useParam } from "./address.ts";
export { Button, type ButtonProps } from "./Button.tsx";
export { ConfirmButton, Dialog, DialogButton } from "./Dialog.tsx";
export { Avatar, Badge, Code, Copyable, Facts, Person, Time, type Tone } from "./display.tsx";
export { Checkbox, Field, Form, type Option, Select, TextArea } from "./Form.tsx";
export { Filter, Filters, Search, Tabs } from "./filters.tsx";
export { count, duration, sentence } from "./format.ts";
export { Meter } from "./Meter.tsx";
export { Card, Page, Section } from "./Page.tsx";
export { Result } from "./Result.tsx";
export { Empty, Loaded, Loading, Notice, Problem, type Query } from "./states.tsx";
export { type Column, PagedTable, Table } from "./Table.tsx";
export { Toasts, toast } from "./toast.tsx";
