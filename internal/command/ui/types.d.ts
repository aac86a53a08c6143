// The parts of the API's answers that the page reads. /openapi.json has them whole.

interface Grant {
  read_only: boolean;
  status_only: boolean;
  jobs: string[] | null;
}

interface Overview {
  fleet: string;
  at: string;
  jobs: JobStatus[];
  more: boolean;
  totals: Totals;
  sites: SiteStatus[];
  sites_known: boolean;
  paused_sites: string[];
  workers: WorkerStatus[];
  notices: string[];
}

type Totals = Record<"rate" | "left" | "done" | "expired" | "unsuccessful" | "ever_unsuccessful", number>;

interface JobStatus {
  name: string;
  phase: string;
  total: number;
  done: number;
  left: number;
  expired: number;
  open: boolean;
  paused_sites?: string[];
  cancelled_sites?: string[];
  outcomes: Record<string, number>;
  failures: { count: number }[];
  rate: number;
  seconds_left: number | null;
}

interface FailureList {
  failures: SiteFailures[];
  more: boolean;
  read: number;
  total: number;
}

interface SiteFailures {
  site: string;
  outcome: string;
  kind: string;
  status: number;
  count: number;
  url: string;
  message: string;
}

interface SiteList {
  sites: SiteStatus[];
  known: boolean;
  more: boolean;
}

interface SiteStatus {
  site: string;
  tasks: number;
  waiting: string;
  min_seconds: number;
  troubled: boolean;
  rate: number;
  response_seconds: number;
  done?: number;
  jobs: Record<string, number>;
}

interface WorkerStatus {
  id: string;
  host: string;
  version: string;
  started: string;
  token_store: string;
  downloaders: string[];
  fetches: number;
  slots: number;
  tokens: number;
  results: number;
  leader: boolean;
  draining?: boolean;
  fenced?: string;
  fetching?: Fetch[];
}

interface Fetch {
  job: string;
  site: string;
  url: string;
  seconds: number;
}

interface Matches {
  results: Summary[];
  cursor: number;
  more: boolean;
}

interface Summary {
  cursor: number;
  url: string;
  outcome: string;
  status: number;
  error?: { kind: string; message: string } | null;
  fetched_at: string;
}

interface Result extends Summary {
  attempts: number;
  size: number;
  content_type: string;
  charset: string;
  text?: string | null;
  headers: Record<string, string[]>;
  request_headers?: Record<string, string[]>;
  redirects: { url: string; status: number; location: string }[];
  timing?: Record<string, number>;
  extracted?: object;
}
