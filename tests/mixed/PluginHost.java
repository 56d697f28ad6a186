import grace.Grace;

/** A JVM that loads a C library. Its arguments are steps; without "hooks" it never uses grace. */
public final class PluginHost {
    private PluginHost() {}

    @SuppressWarnings("restricted")
    public static void main(String[] steps) throws InterruptedException {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("jvm")));
        for (String step : steps) {
            switch (step) {
                case "hooks" -> {
                    Grace.registerHook("first", 300, () -> System.out.println("java 300"));
                    Grace.registerHook("last", 500, () -> System.out.println("java 500"));
                }
                case "up" -> System.out.println("up");
                case "watch" -> Grace.watch();
                case "await" -> System.exit(Grace.await());
                case "sleep" -> Thread.sleep(600_000);
                default -> System.load(step);
            }
        }
    }
}
