package grace;

final class Connections {
    static void writeOff(Object o) {}
}
