//! Actions, the executor, the ledger, the journal, the run loop and the queue.
