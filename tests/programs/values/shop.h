// A C++ header, which gives what mangled names leave out.
#include <string>

namespace shop
{
enum class Size : short { Small, Large = -2 };
struct Price {
    long cents;
    double rate;
};

Price quote(Price base, Size size = Size::Small);
int quote(const std::string &item, int count);

class Cart
{
    int hide(int secret) noexcept;

  public:
    explicit Cart(int items);
    static int limit(int rows, int columns);
    std::string name(const char *prefix) const;
    int operator[](int index);
    template <class T> T ignored(T value)
    {
        return value;
    }
    int items;
};
} // namespace shop
