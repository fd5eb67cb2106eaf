// The shapes of what the program sends. `src/catalog.rs` and `src/messages.rs` write them.

/** What `--set` would be given, by key. */
type Changes = Record<string, string>;
type Kind = "lesson" | "experiment" | "file" | "opened";

/** What can differ between a set-up and the pinned one. */
interface Variation {
  set: Changes;
  quick: boolean;
  /** Stands in for the experiment's file. */
  text: string | null;
}

/** All that an address says. */
interface State extends Variation {
  kind: Kind;
  name: string;
  point: string | null;
  figure: string | null;
  pinned: Variation | null;
}

/** Fields that hold HTML say so. They come only from the bundled lessons. */
type Html = string;

interface Lesson {
  name: string;
  title: string;
  summary: string;
  minutes: number;
  terms: string[];
  introduction: Html;
  why: Html;
  prediction: { question: Html; choices: string[]; answer: number };
  controls: { key: string; values: string[] }[];
  exercises: { question: Html; set: Changes; solution: Html }[];
  commands: { text: Html; run: string }[];
}

interface KeyDescription {
  key: string;
  label: string;
  help: string;
  takes: string;
  choices: [string, string][];
}

interface Listed {
  name: string;
  title: string;
  quick: boolean;
}

declare const CATALOG: {
  version: string;
  lessons: Lesson[];
  glossary: Record<string, Html>;
  experiments: Listed[];
  files: Listed[];
  keys: KeyDescription[];
  /** The set-ups of each lesson, in an export. */
  grids: Record<string, Changes[]> | null;
};

interface Picture {
  name: string;
  title: string;
  quantity: string;
  footnote: string;
  caption: string;
  wide: string;
  narrow: string;
  svg: string;
  csv: string;
}

interface Download {
  name: string;
  text: string;
}

interface Table {
  caption: string;
  header: string[];
  rows: string[][];
  note: string;
}

interface Offered {
  key: string;
  usual: string[];
}

interface Messages {
  experiment: {
    title: string;
    question: string;
    controls: Offered[];
    values: Record<string, string>;
    text: string;
    is_always_quick: boolean;
    download: Download | null;
  };
  refusal: { message: string; help: string | null; key: string | null; fault: "file" | "changes" | "pinned" };
  progress: { done: number; saved: number; total: number; draft: Picture | null };
  results: {
    pictures: Picture[];
    tables: Table[];
    points: { id: string; label: string }[];
    usual_point: number;
    notes: string[];
    warnings: string[];
  };
  "close-up": { point: number; label: string; sentences: string[]; pictures: Picture[]; notes: string[] };
  overlay: { pictures: Picture[]; download: Download };
  against: { pinned: string; sentences: string[]; expected_error: string[] };
  end: object;
}

type Message = { [Type in keyof Messages]: { type: Type } & Messages[Type] }[keyof Messages];

/** What is on the screen for one lesson or experiment. */
interface Subject {
  element: HTMLElement;
  show(state: State): void;
  close(): void;
}
