package grace;

/**
 * What {@link Grace#consume} does with each item.
 *
 * @param <T> the items
 * @param <E> what it may throw, which the compiler works out
 */
@FunctionalInterface
public interface ItemHandler<T, E extends Exception> {
    /** Handles one item. */
    void handle(T item) throws E;
}
