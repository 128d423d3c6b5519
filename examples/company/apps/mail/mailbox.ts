// A sample mailbox for each person, kept in a file. Nothing leaves this computer: sending only files a draft as sent.

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type ActionContext, Refusal } from "switchboard-agent/action";

export interface Mail {
  id: number;
  folder: "inbox" | "drafts" | "sent";
  from: string;
  to: string;
  subject: string;
  body: string;
  /** In ISO 8601. */
  date: string;
}

interface Mailbox {
  mails: Mail[];
  /** What each write gave, by its idempotency key. */
  results: Record<string, Mail>;
}

/** Hours ago, sender, subject and body. The oldest is first. */
const SAMPLES = [
  [
    70,
    "billing@hosting.example",
    "Your invoice for last month",
    "Your invoice for $412.00 is ready. It will be charged to the card on file in 7 days.",
  ],
  [
    29,
    "events@meetup.example",
    "Would you give a talk?",
    "We have a 20-minute slot at next month's meetup. Would someone from your team like to show what you are building?",
  ],
  [
    6,
    "it@customer.example",
    "Single sign-on for our team",
    "We would like to move 40 seats to the enterprise plan. Does it support single sign-on with our own provider?",
  ],
  [
    1,
    "ops@partner.example",
    "Can we move Thursday's call?",
    "Something has come up on Thursday. Could we do Friday at 10:00 instead?",
  ],
] as const;

function fileOf({ requester }: ActionContext): string {
  return join(process.env.APP_DATA_DIR ?? ".", `${requester.id}.json`);
}

function open(ctx: ActionContext): Mailbox {
  if (existsSync(fileOf(ctx))) return JSON.parse(readFileSync(fileOf(ctx), "utf8"));
  const mails = SAMPLES.map(([hoursAgo, from, subject, body], index): Mail => {
    const date = new Date(Date.now() - hoursAgo * 3_600_000).toISOString();
    return { id: index + 1, folder: "inbox", from, to: ctx.requester.email, subject, body, date };
  });
  return { mails, results: {} };
}

export function read(ctx: ActionContext): Mail[] {
  if (ctx.audience === "shared") throw new Refusal("mail is private; ask in a direct message", "forbidden");
  return open(ctx).mails;
}

/** Makes a change once for each idempotency key. The change and its key are saved together. */
export function changeOnce(ctx: ActionContext, change: (mails: Mail[]) => Mail): Mail {
  const mailbox = { ...open(ctx), mails: read(ctx) };
  const result = mailbox.results[ctx.idempotencyKey] ?? change(mailbox.mails);
  mailbox.results[ctx.idempotencyKey] = result;
  writeFileSync(`${fileOf(ctx)}.new`, JSON.stringify(mailbox), { flush: true });
  renameSync(`${fileOf(ctx)}.new`, fileOf(ctx));
  return result;
}

export function find(mails: Mail[], id: number): Mail {
  const mail = mails.find((mail) => mail.id === id);
  if (!mail) throw new Refusal(`there is no mail ${id}; list-mail gives the ids`, "not_found");
  return mail;
}
