/* One process, three languages. Each record goes to all three, and none of them saves it at once. */
#include "embed.h"

#include <fcntl.h>
#include <grace.h>

static FILE *journal;
static int records;

static void tell(const char *what) { printf("  %d  C       %s\n", grace_phase(), what), fflush(stdout); }

static int announce(void *unused) { return tell("stop advertising"), unused != NULL; }
static int flush_journal(void *file) { return tell("flush the journal's buffer"), fflush(file) || fsync(fileno(file)); }
static int unlock(void *path) { return tell("release the lock"), unlink(path); }

int main(void) {
    static char buffer[1 << 20];
    grace_watch();
    if (open("lock", O_CREAT | O_EXCL, 0644) < 0 || !(journal = fopen("journal.txt", "w"))) return 1;
    setvbuf(journal, buffer, _IOFBF, sizeof buffer);
    grace_register_hook("c: announce", GRACE_PHASE_ANNOUNCE, announce, NULL);
    grace_register_hook("c: journal", GRACE_PHASE_FLUSH, flush_journal, journal);
    grace_register_hook("c: lock", GRACE_PHASE_CLOSE, unlock, "lock");

    start_python(), call_python("ledger", "open_ledger", "ledger.db");
    start_java(), call_java("Outbox", "open", "outbox.txt");

    while (grace_keep_running()) {
        char record[32];
        snprintf(record, sizeof record, "record %d", ++records);
        fprintf(journal, "%s\n", record);
        call_python("ledger", "add", record);
        call_java("Outbox", "add", record);
        if (records == 200) puts("busy"), fflush(stdout);
        grace_sleep(1);
    }
    int status = grace_wait();
    printf("accepted %d\n", records);
    return status;
}
