package grace;

/** The stop has gone past the point where this work, hook or setting could be taken. */
public final class ShuttingDownException extends IllegalStateException {
    private static final long serialVersionUID = 1;

    ShuttingDownException(String message) {
        super(message);
    }
}
