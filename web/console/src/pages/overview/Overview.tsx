import type { ReactNode } from "react";
import { Page } from "../../ui/index.ts";
import { Attention, useAttention } from "./Attention.tsx";
import { Checklist } from "./Checklist.tsx";
import { Usage, useUsage } from "./Usage.tsx";
import "./overview.css";

export function Overview(): ReactNode {
  const [attention, usage] = [useAttention(), useUsage()];
  const needsAttention = attention.data?.map(({ kind, what }) => `${kind}: ${what}`);
  return (
    <Page title="Overview" screen={{ needsAttention, days: usage.days, usage: usage.query.data?.total }}>
      <Checklist />
      <Attention query={attention} />
      <Usage {...usage} />
    </Page>
  );
}
