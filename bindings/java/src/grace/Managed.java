package grace;

final class Managed {
    static Managed replace(Managed next) { return next; }
    static boolean runsAcceptedWork() { return false; }
}
